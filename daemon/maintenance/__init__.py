"""What an operator does to a box from its shell: check it, back it up, restore it, change keys."""
