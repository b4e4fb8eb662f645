"""What is simulated: scenarios, their score families and their correlations."""
