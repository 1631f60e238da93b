"""The parts of `cudamigrate.verify`: trees and their scratch copies, runs and their records, comparisons, reports."""
