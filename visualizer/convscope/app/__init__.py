"""The application: starting it, its main window, and saving and opening documents."""
