"""Repricing on a timetable."""
