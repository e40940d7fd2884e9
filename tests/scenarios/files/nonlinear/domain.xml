<negotiation_template><utility_space><objective index="0">
  <issue index="1" name="x" type="integer" lowerbound="0" upperbound="9"/>
  <issue index="2" name="y" type="integer" lowerbound="0" upperbound="9"/>
</objective></utility_space></negotiation_template>
