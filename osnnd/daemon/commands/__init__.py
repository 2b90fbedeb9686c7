"""What the daemon does on a control request."""
