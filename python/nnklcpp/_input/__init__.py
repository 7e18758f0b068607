"""The door: users' data and options are validated here, once."""
