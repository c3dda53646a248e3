"""What a run stores, where it stores it, and how that reads as text."""
