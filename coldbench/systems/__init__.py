"""What a machine boots, and what its owner does with it. Nothing here knows a defence."""
