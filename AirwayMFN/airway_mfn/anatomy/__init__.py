"""The airway tree as branches. Private."""
