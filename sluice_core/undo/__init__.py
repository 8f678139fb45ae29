"""Taking a landed submission back."""
