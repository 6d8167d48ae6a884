"""Finding the recipes with which a failing cell passes."""
