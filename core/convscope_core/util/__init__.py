"""What every other package uses: errors, limits, arrays, threads, and numbers as a person reads them."""
