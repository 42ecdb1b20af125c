"""The application: starting it, and its main window."""
