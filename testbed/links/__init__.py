"""What joins the generator to the DUT."""
