"""What the black-box tests share. The fixtures are in conftest.py."""
