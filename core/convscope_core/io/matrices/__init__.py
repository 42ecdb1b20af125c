"""Reading a matrix of numbers from text, in whichever way it was saved, pasted or typed. Start at `parsing`."""
