"""How quickly the command line and the pages answer."""
