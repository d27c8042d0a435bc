"""The table of centerline points, its lumen, beliefs and corrections. Private."""
