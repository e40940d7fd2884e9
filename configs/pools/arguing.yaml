description: An honest, a bluffing and a sceptical strategy, for the protocols with arguments.
opponents: [honest, bluffer, sceptic]
