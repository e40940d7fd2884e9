type: NotAUtilityFunction
