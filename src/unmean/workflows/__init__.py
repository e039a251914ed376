"""The functions behind the commands: each joins the stages for one job."""
