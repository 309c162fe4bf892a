"""This product beside other Python stream processors."""
