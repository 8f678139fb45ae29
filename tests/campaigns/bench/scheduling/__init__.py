"""What is tested when: the real planner against other queues' policies, in simulated time."""
