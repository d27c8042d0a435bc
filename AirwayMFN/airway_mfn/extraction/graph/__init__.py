"""From airway probability to nodes, edges and beliefs. Private."""
