"""The protocols over which calls are sent."""
