# With plain SGD on a table, this gives the textbook rule Q += rate * error.
defaults: [mse, _self_]
scale: 0.5
