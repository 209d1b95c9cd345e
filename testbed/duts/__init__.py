"""The devices under test."""
