"""Drawing of maps over images. It takes arrays, so that result types can depend on it."""
