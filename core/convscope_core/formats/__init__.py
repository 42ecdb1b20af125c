"""What a .convscope file holds: its schema, the migrations from older formats, and the way to the engine's types."""
