"""What the bundled models learn from: public data sets, generated eyes, and model labels."""
