<utility_space type="nonlinear"><objective index="0">
  <utility maxutility="50"><ufun>
    <hyperRectangle utility="5"/>
    <ufun weight="2"><hyperRectangle utility="20"><INCLUDES index="2" min="3" max="9"/></hyperRectangle></ufun>
  </ufun></utility>
</objective></utility_space>
