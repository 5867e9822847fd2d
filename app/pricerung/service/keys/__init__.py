"""Who may do what: API keys and console sessions."""
