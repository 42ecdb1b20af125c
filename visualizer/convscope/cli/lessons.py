"""`convscope lessons`: list the lessons that come with the app."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Open one with `convscope lesson:NAME`, or print it with `convscope export lesson:NAME -o OUT.pdf`."


def run(arguments: Namespace) -> int:
    from convscope_core.document.lessons import catalogue

    width = max(map(len, catalogue()))
    for name, lesson in catalogue().items():
        print(f"{name:<{width}}  {lesson.title} ({len(lesson.step)} steps)")
    return 0
