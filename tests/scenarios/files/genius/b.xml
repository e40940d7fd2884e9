<!-- a comment before the declaration -->
<?xml version="1.0" encoding="utf-8"?>
<negotiation_template>
  <agent name="ignored" utility_space="nowhere.xml"></agent>
  <utility_space number_of_issues="17">
    <objective index="1" name="lease">
      <issue index="7" name=" Área ">
        <item index="1" value="city&region"/>
        <item index="2" value="R&amp;D park "/>
        <item index="3" value="city&region"/>
      </issue>
      <issue index="2" name="Years" type="integer"vtype="integer" lowerbound="2" upperbound="10"/>
      <issue index="4" name="Rent" type="real"><range lowerbound="100" upperbound="200"/></issue>
    </objective>
  </utility_space>
</negotiation_template>
