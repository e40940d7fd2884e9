"""The counteroffers that the user could send: round values between the two parties' positions."""
