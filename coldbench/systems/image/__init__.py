"""A user's own disk image. Nothing of ours is inside, so the owner only reads and types."""
