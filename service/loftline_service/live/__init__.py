"""The live page: its files, the history that it draws, and the routes that it polls."""
