"""General algorithms on arrays; they know nothing of lungs. Private."""
