"""The live cart: a state machine that updates the recommended list after each command.

Modules, from the bottom up:
    settings: The options of a cart.
    commands: The inputs of the state machine.
    trips: Looks up a customer's trip and its receipt.
    state: The immutable `State`, the `Event` that produced it, and the `Shopper` protocol.
    shopper_view: What a simulated shopper can see and do. It is the interface of a user's shopper.
    reactive_shopper: The shopper who forgets, substitutes and buys on impulse.
    shoppers: Creates a trip's shopper, which decides what a `Step` does, and defines the replay.
    budgets: Derives a trip's price list, budget and list length from the settings.
    hit_classification: Classifies an add as a hit or as a kind of miss.
    transitions: The effect of each command on the cart, the budget and the settings.
    engine: `Engine.apply`, which runs a transition and then updates the recommended list.
    cart: `LiveCart`, the current state with undo and redo.
    manual_selection: Evaluates a list that the user selects without a solver.
"""
