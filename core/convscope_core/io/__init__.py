"""Reading and writing what people bring and take away."""
