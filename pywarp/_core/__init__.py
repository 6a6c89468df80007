"""What every layer shares: errors, dtypes, methods, boundaries and the back ends' contract."""
