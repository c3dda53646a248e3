"""What following does with the emulator's marks: where a secret enters, and what is public."""
