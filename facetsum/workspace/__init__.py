"""The artifact store and its state. Import the modules directly: model code needs `schemas` and `migrations` alone."""
