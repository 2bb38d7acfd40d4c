"""The experiments of Amplayo, Angelidis and Lapata (2021), at any budget."""
