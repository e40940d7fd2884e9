"""What runs inside a `BatchedEnv`: its dynamics as pure functions, and the steppers that execute them."""
