"""Weapons: what to attack, and the hidden blockers that must hold."""
