"""All that imports slicer or qt. Private: AirwayMFN.py names what is public."""
