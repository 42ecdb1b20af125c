"""Reading and writing images, arrays and tables. `loading` opens a file of any kind, and `writing` saves an array."""
