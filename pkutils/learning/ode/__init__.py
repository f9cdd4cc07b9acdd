"""The bounded correction inside the differential equations."""
