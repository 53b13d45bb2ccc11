"""Scripts for people who work on the project. Run each as a module from the checkout: `python -m tools.run`."""
