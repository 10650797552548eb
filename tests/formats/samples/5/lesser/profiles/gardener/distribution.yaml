name: gardener
version: 1.2.0
