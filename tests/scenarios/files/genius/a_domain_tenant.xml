<utility_space type="UNCERTAIN">
  <issue index="4" name="another name" type="real">
    <evaluator ftype="linear" parameter1="-0.02" parameter0="3.5"/>
  </issue>
  <issue index="2" type="integer" lowerbound="4" upperbound="10">
    <evaluator ftype="linear" slope="0.25" offset="0"/>
  </issue>
  <issue index="7">
    <item index="1" value="R&amp;D park " evaluation="8" cost="3"/>
    <item index="2" value="city&region" evaluation="2"/>
  </issue>
  <weight index="7" value="0.4"/>
  <weight index="4" value="0.6"/>
  <weight index="2" value="0.3"/>
  <discount_factor value="0.8"/>
  <reservation value="0.25"/>
</utility_space>
