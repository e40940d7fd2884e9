<utility_space type="nonlinear"><objective index="0">
  <utility maxutility="100"><ufun type="PlainUfun" weight="1" aggregation="sum">
    <hyperRectangle utility="70">
      <INCLUDES index="1" min="2" max="4"/>
      <INCLUDES index="2" min="0" max="3"/>
    </hyperRectangle>
    <hyperRectangle utility="40">
      <EXCLUDES index="1" min="0" max="3"/>
      <EXCLUDES index="2" min="3" max="9"/>
    </hyperRectangle>
  </ufun></utility>
</objective></utility_space>
