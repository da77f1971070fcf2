"""From a checked call to a small result: policy, validation, transports, projection."""
