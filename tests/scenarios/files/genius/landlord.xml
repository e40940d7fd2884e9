<utility_space>
  <objective index="1">
    <issue index="7">
      <item value="city&region" evaluation="0"/>
      <item value="R&amp;D park " evaluation="0"/>
    </issue>
    <issue index="2" lowerbound="2"><evaluator slope="-0.125" offset="1"/></issue>
    <issue index="4">
      <evaluator ftype="triangular" parameter0="100" parameter1="220" parameter2="180"/>
    </issue>
    <weight index="1" value="1.0"/>
    <weight index="2" value="0.2"/>
    <weight index="4" value="0.7"/>
    <weight index="7" value="0.09"/>
  </objective>
  <discount_factor value="s"/>
</utility_space>
