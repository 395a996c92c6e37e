"""What localcast writes to disk and reads back."""
