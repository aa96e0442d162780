"""Two versions of an application, judged by the same judge: does B fail more often than A?"""
